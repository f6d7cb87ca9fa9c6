find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h REQUIRED)

penstock_test(kernels SOURCES kernels_test.cc emulated_avx512.cc LINK penstock_kernels Threads::Threads)
target_include_directories(kernels_test SYSTEM PRIVATE "${SIMDE_INCLUDE_DIR}")
# Emulated vectors never leave this file, so their calling convention does not matter. SIMDe does
# wrapping arithmetic on signed lanes.
set_source_files_properties(emulated_avx512.cc PROPERTIES COMPILE_OPTIONS "-Wno-psabi;-fwrapv")
