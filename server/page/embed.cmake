# cmake -DSCRIPTS="a.js;b.js" -DOUTPUT=page.cc -P embed.cmake, in this folder.
#
# Puts the style sheet and the scripts into index.html, and that into a source file. The scripts become one
# module, without their imports, so their top-level names must all differ.
cmake_minimum_required(VERSION 3.25)

# As a Content-Security-Policy names it: in base 64, which CMake lacks.
function(policy_hash text result)
  set(digits "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
  string(SHA256 hex "${text}")
  set(encoded "")
  foreach(start RANGE 0 63 3)
    string(SUBSTRING "${hex}00" ${start} 3 twelve_bits)
    foreach(shift 6 0)
      math(EXPR index "(0x${twelve_bits} >> ${shift}) & 63")
      string(SUBSTRING "${digits}" ${index} 1 digit)
      string(APPEND encoded "${digit}")
    endforeach()
  endforeach()
  string(SUBSTRING "${encoded}" 0 43 encoded)
  set(${result} "sha256-${encoded}=" PARENT_SCOPE)
endfunction()

file(READ page.css STYLE)
set(SCRIPT "")
foreach(name IN LISTS SCRIPTS)
  file(READ "${name}" code)
  string(REGEX REPLACE "\nimport [^;]*;" "" code "${code}")
  string(APPEND SCRIPT "\n${code}")
endforeach()
policy_hash("${STYLE}" STYLE_HASH)
policy_hash("${SCRIPT}" SCRIPT_HASH)

file(READ index.html html)
string(CONFIGURE "${html}" PAGE @ONLY)
file(READ page.cc.in source)
string(CONFIGURE "${source}" source @ONLY)
file(WRITE "${OUTPUT}" "${source}")
