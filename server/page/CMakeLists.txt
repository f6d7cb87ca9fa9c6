# Each script comes after those that it imports.
set(scripts dom.js format.js json.js token.js api.js exposition.js chart.js charts.js rows.js job.js jobs.js
            output.js query.js main.js)
add_custom_command(
  OUTPUT page.cc
  COMMAND "${CMAKE_COMMAND}" "-DSCRIPTS=${scripts}" "-DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/page.cc" -P embed.cmake
  WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
  DEPENDS embed.cmake page.cc.in index.html page.css ${scripts}
  COMMENT "Joining the daemon's page"
  VERBATIM)

penstock_library(page SOURCES "${CMAKE_CURRENT_BINARY_DIR}/page.cc")
