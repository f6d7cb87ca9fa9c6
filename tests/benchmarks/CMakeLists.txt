set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

# The two ends of scripts/bench's ZeroMQ measurements. They are always built, since a test runs them.
add_executable(replay_rows replay_rows.cc)
target_link_libraries(replay_rows PRIVATE penstock_producer cppzmq penstock_warnings)
add_executable(discard_rows discard_rows.cc)
target_link_libraries(discard_rows PRIVATE cppzmq penstock_warnings)

find_package(benchmark QUIET)
find_package(hwy QUIET)

# Each NAME_benchmark.cc is a program of that name, which need not have a main of its own.
if(TARGET benchmark::benchmark_main AND TARGET hwy::hwy_contrib)
  file(GLOB sources CONFIGURE_DEPENDS *_benchmark.cc)
  foreach(source IN LISTS sources)
    get_filename_component(name "${source}" NAME_WE)
    add_executable(${name} EXCLUDE_FROM_ALL "${source}")
    target_include_directories(${name} PRIVATE "${support_root}")
    target_link_libraries(${name} PRIVATE
      penstock_engine penstock_formats penstock_kernels penstock_planner
      benchmark::benchmark benchmark::benchmark_main hwy::hwy hwy::hwy_contrib penstock_warnings)
  endforeach()
endif()
