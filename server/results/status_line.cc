#include "server/results/status_line.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <utility>

#include "engine/base/utf8.h"
#include "server/results/text_table.h"

namespace penstock::server {
namespace {

std::mutex status_mutex;
// The cursor then waits at its start, so that erasing it can take nothing that others have written since.
bool status_is_shown = false;

void EraseStatus() {
  if (std::exchange(status_is_shown, false)) std::fputs("\r\x1b[J", stderr);
}

// The longest start of `text` that fits, ending at a space if it can.
std::string_view FirstRow(std::string_view text, size_t columns) {
  std::string_view rest = text;
  for (size_t width = 0; !rest.empty();) {
    std::string_view after = rest;
    width += TerminalWidth(TakeCodePoint(after));
    if (width > columns) break;
    rest = after;
  }
  const size_t fitting = text.size() - rest.size();
  const size_t space = text.rfind(' ', fitting);
  return text.substr(0, rest.empty() || space == 0 || space == std::string_view::npos ? fitting : space);
}

}  // namespace

bool CanShowStatus() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
  static const char* const terminal = std::getenv("TERM");
  if (::isatty(STDERR_FILENO) == 0 || (terminal != nullptr && std::string_view(terminal) == "dumb"))
    return false;
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  return foreground < 0 || foreground == ::getpgrp();
}

void ShowStatus(std::string_view text) {
  winsize size{};
  if (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_col < 8) size = {.ws_row = 24, .ws_col = 80};
  const size_t most_rows = std::max(size.ws_row / 2, 1);
  const std::string printable = Printable(text);
  std::string shown;
  size_t rows = 0;
  for (std::string_view rest = printable; !rest.empty() && rows < most_rows; ++rows) {
    // Short of the edge, where terminals differ in whether they wrap.
    const std::string_view row = FirstRow(rest, size.ws_col - 1);
    shown.append(rows == 0 ? "" : "\n").append(row);
    rest.remove_prefix(row.size());
    if (rest.starts_with(' ')) rest.remove_prefix(1);
  }
  if (rows > 1) shown += "\x1b[" + std::to_string(rows - 1) + "A";
  const std::lock_guard lock(status_mutex);
  EraseStatus();
  status_is_shown = rows != 0;
  if (status_is_shown) std::fputs((shown + "\r").c_str(), stderr);
}

void ClearStatus() {
  const std::lock_guard lock(status_mutex);
  EraseStatus();
}

void PrintMessage(std::string_view line) {
  const std::lock_guard lock(status_mutex);
  EraseStatus();
  std::fputs((std::string(line) + "\n").c_str(), stderr);
}

}  // namespace penstock::server
