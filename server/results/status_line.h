#pragma once

#include <string_view>

// The last line of the terminal on standard error, which says what is going on and leaves no trace.
// Thread-safe.
namespace penstock::server {

// Whether standard error is a terminal that can take it back, with this process in the foreground.
bool CanShowStatus();
// In place of the one before. It takes as many lines as it needs.
void ShowStatus(std::string_view text);
// Before anything else is written to that terminal.
void ClearStatus();
// Clears it, and writes a line to standard error.
void PrintMessage(std::string_view line);

// Clears it on the way out of a scope.
struct StatusClearer {
  StatusClearer() = default;
  StatusClearer(const StatusClearer&) = delete;
  ~StatusClearer() { ClearStatus(); }
};

}  // namespace penstock::server
