# Compilers and sources for the release and the slower checks. They stay in build/toolchains, apart from the system's.
# shellcheck shell=bash disable=SC2154

toolchains=$root/build/toolchains

# conda_environment NAME PACKAGE... installs them from conda-forge into $toolchains/NAME.
conda_environment() {
  local prefix=$toolchains/$1
  shift
  [[ -f $prefix/asked.txt && $(<"$prefix/asked.txt") == "$*" ]] && return
  command -v micromamba >/dev/null || die "this needs micromamba on the PATH, to install $*"
  echo "Installing $*"
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" &&
    echo "$*" >"$prefix/asked.txt"
}

# cuda_toolchain VERSION installs that nvcc, and a g++ that links against glibc 2.28. It names them in the
# variables that CMake reads.
cuda_toolchain() {
  local prefix=$toolchains/cuda-$1
  conda_environment "cuda-$1" "cuda-version=$1" cuda-nvcc cuda-cudart-static \
    gxx_linux-64=12 sysroot_linux-64=2.28 || return
  export CC=$prefix/bin/x86_64-conda-linux-gnu-gcc CXX=$prefix/bin/x86_64-conda-linux-gnu-g++
  export CUDACXX=$prefix/bin/nvcc CUDAHOSTCXX=$CXX
}

# apt-get for source and Arm packages, from the system's mirrors but with lists of its own.
private_apt() {
  local state=$toolchains/apt file
  mkdir -p "$state/lists/partial" "$state/sources"
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
    [[ ! -f $file ]] ||
      sed -E 's/^Types: deb$/& deb-src/; /^deb /{p;s/^deb/deb-src/}' "$file" >"$state/sources/${file##*/}"
  done
  local apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$state/sources"
    -o "Dir::State::Lists=$state/lists" -o Dir::State::Status=/dev/null -o "Dir::Cache=$state"
    -o "APT::Architecture=$1" -o "APT::Architectures=$1")
  "${apt[@]}" update && "${apt[@]}" "${@:2}"
}

# Highway is packaged only as a shared library, so a static one is built from Debian's source, in $highway.
highway=$toolchains/highway
highway_source() {
  [[ -d $highway ]] && return
  mkdir -p "$highway.partial"
  (cd "$highway.partial" && private_apt amd64 source --download-only highway && tar -xf highway_*.orig.tar.*) &&
    mv "$highway.partial"/highway-*/ "$highway" && rm -r "$highway.partial"
}

# MPFR and GoogleTest for aarch64, under $arm_libraries/usr.
arm_libraries=$toolchains/aarch64
arm_test_libraries() {
  [[ -d $arm_libraries ]] && return
  mkdir -p "$arm_libraries.partial"
  (cd "$arm_libraries.partial" && private_apt arm64 download libmpfr-dev libgmp-dev libgtest-dev libgmock-dev &&
    for package in *.deb; do dpkg-deb --extract "$package" . || exit; done) &&
    mv "$arm_libraries.partial" "$arm_libraries"
}
