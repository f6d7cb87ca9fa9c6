penstock_library(connectors
  SOURCES
    connector.cc threads.cc
    datagen/datagen.cc
    filesystem/file_ranges.cc filesystem/file_reader.cc filesystem/file_sink.cc filesystem/file_source.cc
    filesystem/filesystem.cc filesystem/followed_files.cc filesystem/followed_places.cc
    filesystem/following_source.cc filesystem/location.cc filesystem/look.cc filesystem/sink_file.cc
    filesystem/tail_reader.cc filesystem/watermark_holds.cc
    print/print.cc
  PUBLIC penstock_engine penstock_formats
  PRIVATE penstock_storage Threads::Threads)
