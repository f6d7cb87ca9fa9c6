add_subdirectory(base)
add_subdirectory(kernels)

file(GLOB sources CONFIGURE_DEPENDS
  data/*.cc exchange/*.cc expression/*.cc operators/*.cc pipeline/*.cc primitives/*.cc runtime/*.cc state/*.cc)
penstock_library(engine
  SOURCES ${sources}
  PUBLIC penstock_base penstock_kernels penstock_memory
  PRIVATE Boost::headers ${CCTZ} PkgConfig::crypto PkgConfig::icu PkgConfig::re2 PkgConfig::xxhash
    simdjson::simdjson)
# At -O2, GCC leaves nearly every loop over a batch unvectorised.
target_compile_options(penstock_engine PRIVATE
  $<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:-fvect-cost-model=dynamic -funswitch-loops -fpeel-loops>)
