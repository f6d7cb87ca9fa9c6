#include "server/daemon/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "server/results/text_table.h"

namespace penstock::server {

void Log(Severity severity, const std::string& message) {
  static spdlog::logger logger = [] {
    spdlog::logger made("penstockd", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  logger.log(severity == Severity::kInfo ? spdlog::level::info : spdlog::level::warn,
             spdlog::string_view_t(Printable(message)));
}

}  // namespace penstock::server
