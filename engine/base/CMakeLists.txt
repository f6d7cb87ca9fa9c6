penstock_library(base
  SOURCES counters.cc error.cc type.cc utf8.cc)
