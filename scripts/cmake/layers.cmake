# penstock_library(NAME SOURCES file... [PUBLIC target...] [PRIVATE target...])
#
# Declares the current folder as the library penstock_NAME. Headers are included by their path from
# the project's root, but the root is on no include path: each library publishes a tree that holds
# only a link to its own folder. Including a layer that a target does not link fails to compile.
function(penstock_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;PUBLIC;PRIVATE" ${ARGN})
  file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_SOURCE_DIR}")
  set(root "${PROJECT_BINARY_DIR}/layers/${name}")
  get_filename_component(parent "${root}/${folder}" DIRECTORY)
  file(MAKE_DIRECTORY "${parent}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${root}/${folder}" SYMBOLIC)

  add_library(penstock_${name} STATIC ${ARG_SOURCES})
  target_include_directories(penstock_${name} PUBLIC "${root}")
  target_link_libraries(penstock_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE} penstock_warnings)
  if(PENSTOCK_POINTER_CHECKS AND name MATCHES "^(memory|kernels|engine|formats|protocol)$")
    target_compile_options(penstock_${name} PRIVATE
      -fsanitize=${PENSTOCK_POINTER_CHECKS} -fno-sanitize-recover=${PENSTOCK_POINTER_CHECKS})
  endif()
endfunction()
