penstock_library(connectors
  SOURCES
    basic_connector.cc connector.cc descriptor_writer.cc sink_thread.cc source_thread.cc
    datagen/datagen.cc
    filesystem/file_ranges.cc filesystem/file_reader.cc filesystem/file_sink.cc filesystem/file_source.cc
    filesystem/filesystem.cc filesystem/followed_files.cc filesystem/followed_places.cc
    filesystem/following_source.cc filesystem/location.cc filesystem/look.cc filesystem/sink_file.cc
    filesystem/tail_reader.cc filesystem/watermark_holds.cc
    penstock/daemon_sink.cc penstock/penstock.cc
    print/print.cc
    producers/producers.cc
    remote/dispatch.cc remote/intake.cc remote/message_connector.cc remote/message_encoder.cc remote/message_format.cc
    remote/retry.cc remote/spool.cc
  PUBLIC penstock_engine penstock_formats penstock_transports
  PRIVATE PkgConfig::re2 Threads::Threads)

# optional_connector(NAME LIBRARY...) adds the folder NAME, if scripts/cmake/dependencies.cmake has chosen to.
function(optional_connector name)
  string(TOUPPER "${name}" upper)
  target_compile_definitions(penstock_connectors PRIVATE PENSTOCK_${upper}=$<BOOL:${build_${name}}>)
  if(build_${name})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
    target_sources(penstock_connectors PRIVATE ${sources})
    target_link_libraries(penstock_connectors PRIVATE ${ARGN})
  endif()
endfunction()

optional_connector(kafka PkgConfig::kafka)
optional_connector(mqtt PkgConfig::mqtt)
optional_connector(rabbitmq PkgConfig::rabbitmq PkgConfig::crypto)
optional_connector(zeromq cppzmq)
