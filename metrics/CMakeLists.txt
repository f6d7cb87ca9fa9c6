penstock_library(metrics
  SOURCES exposition.cc
  PUBLIC penstock_engine penstock_memory
  PRIVATE prometheus-cpp::core)
