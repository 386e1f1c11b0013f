# Makes NAME.ptx into NAME.cpp, which defines the string NAME of device_code.hpp.
file(READ ${NAME}.ptx text)
file(WRITE ${NAME}.cpp
  "#include \"ptx/device_code.hpp\"\n\n"
  "static const char text[] = R\"ptx(${text})ptx\";\n"
  "const std::string_view samebits::ptx::${NAME}{text, sizeof text - 1};\n")
