#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/base/error.h"
#include "server/results/json.h"
#include "server/results/listener.h"

// The reply to POST /v1/sql, as docs/operating.md gives it: JSON lines of one key each.
namespace penstock::server::wire {

std::string SchemaLine(const std::vector<ResultColumn>& columns);
// The value of that line's one key.
std::string SchemaJson(const std::vector<ResultColumn>& columns);
// From rows as a Listener gets them.
std::string RowLines(std::string_view rows);
std::string NoticeLine(std::string_view notice);
// `status` may be empty.
std::string HeartbeatLine(std::string_view status);
std::string EndLine(size_t statements, const std::vector<std::string>& jobs);
// Also the body of every refusal of the HTTP API.
std::string ErrorLine(const Error& error);
// The value of that line's one key.
std::string ErrorJson(const Error& error);

// Plays a reply back to a listener, as if the script ran in this process. Used by one thread.
class Reader {
 public:
  explicit Reader(Listener& listener) : listener_(listener) {}

  // Takes the next bytes, cut anywhere. Throws the Error of an `error` line, or one for nonsense.
  void Read(std::string_view bytes);
  bool ended() const { return ended_; }

 private:
  void ReadLine(std::string_view line);
  void PassOnRows();

  Listener& listener_;
  JsonReader json_;
  std::string partial_line_;
  std::string rows_;
  std::string status_;  // Of the last line, if that was a heartbeat.
  bool ended_ = false;
};

}  // namespace penstock::server::wire
