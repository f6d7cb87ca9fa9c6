add_subdirectory(http)
add_subdirectory(infer)
add_subdirectory(page)
add_subdirectory(send)
add_subdirectory(shell)

# What both programs share.
penstock_library(server
  SOURCES
    process/command_line.cc process/completion.cc process/signals.cc
    results/json.cc results/printer.cc results/quantities.cc results/status_line.cc results/text_table.cc results/wire.cc
    script/binding.cc script/check.cc script/conflicts.cc script/execute.cc script/follower.cc script/hints.cc
    script/launch.cc script/listings.cc script/planned_job.cc script/recover.cc script/result_queue.cc
    script/resume_jobs.cc script/scope.cc script/set_options.cc script/shared_sink.cc script/split.cc
    script/start_jobs.cc
    settings/access.cc settings/settings.cc
    state/catalog.cc state/instance.cc state/job.cc state/job_words.cc state/sink_watch.cc state/startup.cc
    state/system_tables.cc state/table.cc state/trouble_log.cc
    store/data_folder.cc store/definition.cc store/job_file.cc store/job_keeper.cc
  PUBLIC penstock_connectors penstock_dsl penstock_http penstock_planner penstock_transports fmt::fmt
  PRIVATE CLI11::CLI11 simdjson::simdjson tomlplusplus::tomlplusplus)
set_source_files_properties(process/command_line.cc daemon/main.cc
  PROPERTIES COMPILE_DEFINITIONS "PENSTOCK_VERSION=\"${PROJECT_VERSION}\"")

add_executable(penstock cli/keygen.cc cli/main.cc cli/run.cc cli/sql.cc)
target_link_libraries(penstock PRIVATE penstock_infer penstock_send penstock_server penstock_shell penstock_warnings)

add_executable(penstockd
  daemon/api.cc daemon/gate.cc daemon/job_json.cc daemon/log.cc daemon/main.cc daemon/notify.cc daemon/scripts.cc
  daemon/snapshot.cc daemon/uploads.cc)
target_link_libraries(penstockd PRIVATE penstock_metrics penstock_page penstock_server penstock_warnings spdlog::spdlog)
