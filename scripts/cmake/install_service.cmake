# Installs the unit and its settings. It runs during "cmake --install", because they hold paths and only
# then is the prefix known. `conf` is that folder of the checkout; `bindir` is where the programs go.

function(replace_or_fail variable old new)
  string(FIND "${${variable}}" "${old}" position)
  if(position EQUAL -1)
    message(FATAL_ERROR "install_service.cmake expects a file in conf/ to hold: ${old}")
  endif()
  string(REPLACE "${old}" "${new}" text "${${variable}}")
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

# Nothing is staged in the build folder, where files of root's would be in its owner's way.
function(install_text path text)
  set(file "$ENV{DESTDIR}${path}")
  message(STATUS "Installing: ${file}")
  get_filename_component(folder "${path}" DIRECTORY)
  file(INSTALL DESTINATION "${folder}" TYPE DIRECTORY MESSAGE_NEVER FILES "")
  file(WRITE "${file}" "${text}")
  file(CHMOD "${file}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
endfunction()

# The prefix / comes here as an empty string.
get_filename_component(prefix "${CMAKE_INSTALL_PREFIX}/" ABSOLUTE)
string(REGEX REPLACE "/$" "" prefix "${prefix}")
cmake_path(ABSOLUTE_PATH bindir BASE_DIRECTORY "${prefix}/")
if(prefix STREQUAL "/usr")
  set(settings_file /etc/penstock/penstock.toml)
else()
  set(settings_file "${prefix}/etc/penstock/penstock.toml")
endif()

set(command "${bindir}/penstockd" --config "${settings_file}")
list(TRANSFORM command REPLACE "^(.* .*)$" "\"\\1\"")
list(TRANSFORM command REPLACE "%" "%%")
list(JOIN command " " command)
file(READ "${conf}/penstock.service" unit)
replace_or_fail(unit "/usr/bin/penstockd --config /etc/penstock/penstock.toml" "${command}")
install_text("${prefix}/lib/systemd/system/penstock.service" "${unit}")
list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${prefix}/lib/systemd/system/penstock.service")

# The settings are the user's from now on, so they are never replaced, and the manifest does not list them.
if(EXISTS "$ENV{DESTDIR}${settings_file}")
  message(STATUS "Keeping: $ENV{DESTDIR}${settings_file}")
else()
  file(READ "${conf}/penstock.toml" settings)
  replace_or_fail(settings "./penstock-data" "/var/lib/penstock")
  install_text("${settings_file}" "${settings}")
endif()
