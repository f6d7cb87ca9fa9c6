penstock_library(kernels SOURCES kernels.cc radix_sort.cc scalar.cc scalar_merge.cc)

# Only these files get vector flags; targets.h says what that forbids in them.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  target_sources(penstock_kernels PRIVATE avx2.cc avx512.cc)
  set_source_files_properties(avx2.cc PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(avx512.cc PROPERTIES COMPILE_OPTIONS -mavx512f)
endif()
