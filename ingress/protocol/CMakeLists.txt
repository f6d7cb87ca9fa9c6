penstock_library(protocol
  SOURCES wire.cc
  PUBLIC penstock_base)
