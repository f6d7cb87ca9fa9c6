penstock_library(base
  SOURCES address.cc counters.cc disk.cc error.cc options.cc type.cc utf8.cc value_text.cc
  PRIVATE FastFloat::fast_float)
