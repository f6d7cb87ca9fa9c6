#include "server/results/status_line.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>

#include "engine/base/utf8.h"
#include "server/results/text_table.h"

namespace penstock::server {
namespace {

std::mutex status_mutex;
size_t status_rows = 0;  // That it takes now. The cursor is at the end of the last.

void EraseStatus() {
  if (status_rows == 0) return;
  if (status_rows > 1) std::fprintf(stderr, "\x1b[%zuA", status_rows - 1);
  std::fputs("\r\x1b[J", stderr);
  status_rows = 0;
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
    // Short of the edge, so that neither a row nor the echo of a Ctrl-C after it wraps.
    const std::string_view row = FirstRow(rest, size.ws_col - 3);
    shown.append(rows == 0 ? "" : "\n").append(row);
    rest.remove_prefix(row.size());
    if (rest.starts_with(' ')) rest.remove_prefix(1);
  }
  const std::lock_guard lock(status_mutex);
  EraseStatus();
  std::fputs(shown.c_str(), stderr);
  status_rows = rows;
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
