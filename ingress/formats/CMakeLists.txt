penstock_library(formats
  SOURCES csv.cc csv_syntax.cc format.cc json.cc packed.cc text_fields.cc
  PUBLIC penstock_engine
  PRIVATE FastFloat::fast_float simdjson::simdjson)
