find_package(benchmark QUIET)
find_package(hwy QUIET)

if(TARGET benchmark::benchmark AND TARGET hwy::hwy_contrib)
  add_executable(kernels_benchmark EXCLUDE_FROM_ALL kernels_benchmark.cc)
  target_link_libraries(kernels_benchmark PRIVATE
    penstock_kernels benchmark::benchmark hwy::hwy hwy::hwy_contrib penstock_warnings)
  set_target_properties(kernels_benchmark PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
endif()
