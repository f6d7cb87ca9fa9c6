penstock_library(shell
  SOURCES completer.cc line_editor.cc remote_session.cc shell.cc
  PUBLIC penstock_server
  PRIVATE PkgConfig::edit)
