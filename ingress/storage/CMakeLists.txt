penstock_library(storage
  SOURCES
    catch_up.cc frames.cc log_reader.cc log_records.cc log_writer.cc raw_rows.cc stored_file.cc table_log.cc
  PUBLIC penstock_engine penstock_formats
  PRIVATE fmt::fmt PkgConfig::xxhash Threads::Threads)
