#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "ingress/connectors/filesystem/look.h"
#include "ingress/connectors/filesystem/tail_reader.h"

namespace penstock::ingress {

// What a source knows of one file from look to look.
struct FollowedFile {
  FollowedPlace place;
  SeenFile seen;  // It has no name after a restart, until a look finds it.
  Instant changed_at;
  uint32_t read_version = 0;
  bool has_rest = false;  // Of that version: a last line with no line end.
  int missed_looks = 0;
  std::optional<Instant> unreadable_since;
  bool was_reported_unreadable = false;
  std::unique_ptr<TailReader> kept_reader;
  uint64_t kept_size = 0;  // How far that has read.
};

// Tells which file of one look is which of the next, through renames, replacements and restarts. It reads
// none of them. Used by one thread.
class FollowedFiles {
 public:
  struct News {
    std::vector<FollowedFile*> present;     // Valid until the next Update.
    std::vector<FollowedFile*> restored;    // Those of them that were last seen before a restart.
    std::vector<std::string> vacant_names;  // That a file has left, and no other has taken.
  };

  // It starts from `places`, which it borrows, and tells them of files that are replaced or forgotten.
  explicit FollowedFiles(FollowedPlaces& places);

  bool empty() const { return files_.empty(); }
  bool AreAllIn(const Look& look) const;
  // `now` and `wall_time` are when the look began.
  News Update(const Look& look, Instant now, std::chrono::milliseconds wall_time);

 private:
  using SeenById = std::unordered_map<uint64_t, const SeenFile*>;

  SeenById ChooseNames(const Look& look) const;
  void ForgetName(FollowedFile& file);
  void ForgetMissing();

  FollowedPlaces& places_;
  std::unordered_map<uint64_t, FollowedFile> files_;
};

}  // namespace penstock::ingress
