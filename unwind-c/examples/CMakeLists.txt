cmake_minimum_required(VERSION 3.16)
project(examples C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(unwind REQUIRED IMPORTED_TARGET unwind-c)
find_package(Threads REQUIRED)

foreach(name sampler copied_stack)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PkgConfig::unwind Threads::Threads)
endforeach()
