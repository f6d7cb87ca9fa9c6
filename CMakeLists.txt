cmake_minimum_required(VERSION 3.25)
project(Penstock VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

set(PENSTOCK_TESTS AUTO CACHE STRING "Build the tests: ON, OFF, or AUTO for where their libraries are installed")
option(PENSTOCK_WERROR "Treat compiler warnings as errors" OFF)
set(PENSTOCK_SANITIZERS "" CACHE STRING "What to pass to -fsanitize=, such as address,undefined")

include(scripts/cmake/toolchain.cmake)
include(scripts/cmake/dependencies.cmake)
include(scripts/cmake/layers.cmake)

add_subdirectory(dsl)
add_subdirectory(memory)
add_subdirectory(engine)
add_subdirectory(planner)
add_subdirectory(ingress)
add_subdirectory(metrics)
add_subdirectory(server)

# An instrumented build is for the tests alone.
if(NOT PENSTOCK_SANITIZERS)
  include(scripts/cmake/install.cmake)
endif()

if(build_tests)
  enable_testing()
  add_subdirectory(tests)
endif()
