penstock_library(base
  SOURCES counters.cc error.cc options.cc type.cc utf8.cc value_text.cc
  PRIVATE FastFloat::fast_float)
