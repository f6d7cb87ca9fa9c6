file(GLOB sources CONFIGURE_DEPENDS binder/*.cc functions/*.cc logical/*.cc lowering/*.cc placement/*.cc
  rewrite/*.cc)
penstock_library(planner
  SOURCES planner.cc ${sources}
  PUBLIC penstock_dsl penstock_engine
  PRIVATE PkgConfig::xxhash)
