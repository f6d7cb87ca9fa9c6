# What "cmake --install" puts where. The producer library has its own rules, as the component "producer".

include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)
set(data "${CMAKE_INSTALL_DATADIR}")
set(docs "${CMAKE_INSTALL_DATAROOTDIR}/doc/penstock")

install(TARGETS penstock penstockd)
# A library from outside the system's folders must still be found. CMake leaves out the checkout and the build folder.
set_target_properties(penstock penstockd PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(FILES conf/penstock.toml DESTINATION "${data}/penstock")
install(DIRECTORY conf/demo conf/monitoring DESTINATION "${data}/penstock" OPTIONAL)
# As source, for pip to install into any environment.
install(FILES ingress/python/pyproject.toml DESTINATION "${data}/penstock/python")
install(DIRECTORY ingress/python/penstock DESTINATION "${data}/penstock/python" PATTERN __pycache__ EXCLUDE)
install(FILES conf/penstock.sysusers DESTINATION lib/sysusers.d RENAME penstock.conf)
install(FILES README.md DESTINATION "${docs}")
install(DIRECTORY docs DESTINATION "${docs}" PATTERN man EXCLUDE)

# Installs a symbolic link, at a path from the prefix.
function(install_link link target)
  get_filename_component(folder "${link}" DIRECTORY)
  set(staged "${PROJECT_BINARY_DIR}/links/${link}")
  file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/links/${folder}")
  file(CREATE_LINK "${target}" "${staged}" SYMBOLIC)
  install(FILES "${staged}" DESTINATION "${folder}")
endfunction()
# So that the manual's links into conf/ still lead somewhere.
file(RELATIVE_PATH docs_to_data "/${docs}" "/${data}/penstock")
install_link("${docs}/conf" "${docs_to_data}")

install(CODE "set(conf [[${PROJECT_SOURCE_DIR}/conf]])\nset(bindir [[${CMAKE_INSTALL_BINDIR}]])")
install(SCRIPT scripts/cmake/install_service.cmake)

# The rest is made by running the programs.
if(CMAKE_CROSSCOMPILING)
  return()
endif()
set(made "${PROJECT_BINARY_DIR}/share")
file(MAKE_DIRECTORY "${made}")
set(made_files "")

foreach(page IN ITEMS penstock.1 penstock.toml.5 penstockd.8)
  add_custom_command(
    OUTPUT "${made}/${page}"
    COMMAND Python3::Interpreter scripts/lib/manual_page.py --bin "$<TARGET_FILE_DIR:penstock>"
            docs/man/${page}.in "${made}/${page}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    DEPENDS penstock penstockd scripts/lib/manual_page.py docs/man/${page}.in docs/operating.md
    COMMENT "Making the manual page ${page}"
    VERBATIM)
  list(APPEND made_files "${made}/${page}")
  string(REGEX MATCH "[0-9]$" section ${page})
  install(FILES "${made}/${page}" DESTINATION "${CMAKE_INSTALL_MANDIR}/man${section}")
endforeach()

function(install_completion shell folder name)
  add_custom_command(
    OUTPUT "${made}/${shell}/${name}"
    COMMAND penstock completion ${shell} > "${made}/${shell}/${name}"
    DEPENDS penstock
    COMMENT "Making the completion for ${shell}"
    VERBATIM)
  file(MAKE_DIRECTORY "${made}/${shell}")
  set(made_files ${made_files} "${made}/${shell}/${name}" PARENT_SCOPE)
  install(FILES "${made}/${shell}/${name}" DESTINATION "${data}/${folder}")
endfunction()
install_completion(bash bash-completion/completions penstock)
install_completion(zsh zsh/site-functions _penstock)
install_completion(fish fish/vendor_completions.d penstock.fish)
# One script serves both programs, but these two shells load it by the command's name.
install_link("${data}/bash-completion/completions/penstockd" penstock)
install_link("${data}/fish/vendor_completions.d/penstockd.fish" penstock.fish)

add_custom_target(penstock_share ALL DEPENDS ${made_files})
