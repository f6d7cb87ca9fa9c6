if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|amd64|AMD64)$")
  set(avx2_sources cell_numbers.cc csv_columns.cc csv_index.cc)
endif()

penstock_library(formats
  SOURCES
    csv.cc csv_decoder.cc csv_fields.cc csv_header.cc csv_settings.cc csv_syntax.cc format.cc json.cc json_flat.cc
    json_lines.cc json_nested.cc json_rows.cc packed.cc partial_states.cc spellings.cc text_fields.cc unwrapper.cc
    ${avx2_sources}
    protobuf.cc protobuf_binding.cc protobuf_decoder.cc protobuf_encoder.cc protobuf_flat.cc protobuf_schema.cc
  PUBLIC penstock_engine
  PRIVATE FastFloat::fast_float fmt::fmt PkgConfig::re2 protobuf::libprotobuf simdjson::simdjson ZLIB::ZLIB)
