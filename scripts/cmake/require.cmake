# Ways to look for a dependency that note what is missing and go on, so that one run names it all.
# LEAST is a version, or "" for any. WHAT is the name by which its makers know it.

set(missing_dependencies "")

function(note_dependency found version least what)
  if(NOT found)
    string(STRIP "${what} ${least}" line)
    if(least)
      string(APPEND line " or later")
    endif()
  elseif(least AND version AND version VERSION_LESS least)
    set(line "${what} ${least} or later (found ${version})")
  else()
    return()
  endif()
  set(missing_dependencies ${missing_dependencies} "${line}" PARENT_SCOPE)
endfunction()

# require_package(NAME LEAST WHAT [find_package's argument]...)
# Some packages call a later version incompatible with any that is asked for, so it is compared here.
macro(require_package name least what)
  find_package(${name} QUIET ${ARGN})
  note_dependency("${${name}_FOUND}" "${${name}_VERSION}" "${least}" "${what}")
endmacro()

# require_module(NAME LEAST WHAT MODULE...) makes the target PkgConfig::NAME.
macro(require_module name least what)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${name} QUIET IMPORTED_TARGET ${ARGN})
    note_dependency("${${name}_FOUND}" "${${name}_VERSION}" "${least}" "${what}")
    if(${name}_VERSION VERSION_LESS "${least}")
      unset(__pkg_config_checked_${name} CACHE)  # Or an upgrade would not be seen.
    endif()
  endif()
endmacro()

# require_header(VARIABLE LEAST WHAT HEADER) sets the variable to the folder to include from.
macro(require_header variable least what header)
  find_path(${variable} ${header})
  note_dependency("${${variable}}" "" "${least}" "${what}")
endmacro()

function(stop_if_dependencies_are_missing)
  if(missing_dependencies)
    list(JOIN missing_dependencies "\n  " lines)
    message(FATAL_ERROR "Penstock needs these, and of a library also its headers:\n  ${lines}\n"
                        "For any that is installed in an unusual place, set CMAKE_PREFIX_PATH. "
                        "See docs/install.md.")
  endif()
endfunction()
