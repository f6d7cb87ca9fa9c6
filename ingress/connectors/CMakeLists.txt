penstock_library(connectors
  SOURCES
    connector.cc threads.cc
    datagen/datagen.cc
    filesystem/file_ranges.cc filesystem/file_reader.cc filesystem/file_sink.cc filesystem/file_source.cc
    filesystem/filesystem.cc filesystem/location.cc filesystem/sink_file.cc
    print/print.cc
  PUBLIC penstock_engine penstock_formats
  PRIVATE penstock_storage Threads::Threads)
