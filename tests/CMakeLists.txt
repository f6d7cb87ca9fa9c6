find_package(Catch2 REQUIRED)

set(support_root "${PROJECT_BINARY_DIR}/layers/test_support")
file(MAKE_DIRECTORY "${support_root}/tests")
file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/support" "${support_root}/tests/support" SYMBOLIC)

add_custom_target(unit_tests)

# penstock_test(NAME [IN_GUEST] SOURCES file... LINK target...) builds NAME_test, and registers it with CTest
# unless it needs a guest.
function(penstock_test name)
  cmake_parse_arguments(ARG "IN_GUEST" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name}_test EXCLUDE_FROM_ALL ${ARG_SOURCES})
  target_include_directories(${name}_test PRIVATE "${support_root}")
  target_link_libraries(${name}_test PRIVATE ${ARG_LINK} Catch2::Catch2WithMain penstock_warnings)
  # Optimising the assertion macros triples a test's compile time and gains nothing.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  add_dependencies(unit_tests ${name}_test)
  if(NOT ARG_IN_GUEST)
    add_test(NAME ${name} COMMAND ${name}_test)
  endif()
endfunction()

foreach(layer IN ITEMS dsl memory base kernels expression engine ingress transports server)
  add_subdirectory(unit/${layer})
endforeach()
add_subdirectory(machine)
add_subdirectory(benchmarks)
add_subdirectory(fuzz)
