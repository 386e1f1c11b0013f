# Rewrites the spellings of CUDA C++ that no macro can. Every line keeps its number.

# kernel<<<shape>>>(arguments)
s/([A-Za-z_][A-Za-z_0-9:]*(<[^;]*[^<]>)?)<<</::samebits::emulator::chevrons{[=](const auto\&... all) { \1(all...); }}(/
s/>>>\(/)(/

# extern __shared__ T name[];
s/extern __shared__ (__align__\([0-9]+\) )?(.+) ([A-Za-z_0-9]+)\[\];/auto* const \3 = reinterpret_cast<\2*>(::samebits::emulator::dynamic_shared_begin());/

# All threads share such a parameter, and a copy for each would take most of the time.
s/const __grid_constant__ ((typename )?[A-Za-z_0-9:<>]+) /const \1\& /g

# g++ takes alignas only at the start of a declaration.
s/__shared__ (alignas\([^)]*\))/\1 __shared__/
