penstock_library(producer
  SOURCES producer.cc rdma_link.cc rdma_writer.cc session.cc zmq_link.cc
  PUBLIC penstock_base penstock_protocol
  PRIVATE cppzmq penstock_verbs Threads::Threads)
target_include_directories(penstock_producer PUBLIC "${PROJECT_BINARY_DIR}/layers/producer/ingress/producer/include")

# What users link: one header, and one archive of this library and ours beneath it.
set(parts penstock_base penstock_protocol penstock_verbs penstock_producer)
set_target_properties(${parts} PROPERTIES POSITION_INDEPENDENT_CODE ON)
foreach(part IN LISTS parts)
  target_compile_options(${part} PRIVATE -fno-semantic-interposition)
  list(APPEND objects $<TARGET_OBJECTS:${part}>)
endforeach()
add_library(penstock-producer STATIC ${objects})
add_dependencies(penstock-producer ${parts})
set_target_properties(penstock-producer PROPERTIES EXPORT_NAME producer LINKER_LANGUAGE CXX)
target_compile_features(penstock-producer INTERFACE cxx_std_17)
target_link_libraries(penstock-producer INTERFACE crypto zmq rdmacm ibverbs pthread)

include(GNUInstallDirs)
file(RELATIVE_PATH pkgconfig_to_prefix "/${CMAKE_INSTALL_LIBDIR}/pkgconfig" "/")
configure_file(penstock-producer.pc.in penstock-producer.pc @ONLY)
install(TARGETS penstock-producer EXPORT Penstock ARCHIVE COMPONENT producer
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/ TYPE INCLUDE COMPONENT producer)
install(EXPORT Penstock FILE PenstockConfig.cmake NAMESPACE Penstock::
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/Penstock" COMPONENT producer)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/penstock-producer.pc"
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig" COMPONENT producer)

add_executable(send_readings example/send_readings.cc)
target_link_libraries(send_readings PRIVATE penstock_producer penstock_warnings)
set_target_properties(send_readings PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/examples")
