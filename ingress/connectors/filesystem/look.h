#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ingress/connectors/filesystem/location.h"
#include "ingress/connectors/filesystem/path_pattern.h"

namespace penstock::ingress {

// A regular file, as it was at one moment.
struct SeenFile {
  std::string name;  // From the folder.
  uint64_t id = 0;   // It outlasts a rename and a reboot, and a later file in the same inode has another.
  uint64_t size = 0;
  uint32_t version = 0;                     // Changes with any write. Never 0.
  std::chrono::milliseconds modified_at{};  // Since the epoch.
  bool is_wanted = true;
};

// One listing of a followed path. What cannot be listed is noted, and is no failure. A file that is renamed
// meanwhile may be missed. Immutable, and it borrows its arguments.
class Look {
 public:
  // Unwanted files are those that `pattern` leaves out or, if `path` is a file, those beside it.
  Look(const Location& path, const PathPattern& pattern, bool lists_unwanted);

  const std::vector<SeenFile>& files() const { return files_; }
  bool is_blind() const { return !unlisted_.empty() && unlisted_.front().empty(); }
  // Whether a file of this name could be there unseen. An empty name stands for any.
  bool MayHaveMissed(const std::string& name) const;

  // As the user would write it.
  std::string PathOf(const std::string& name) const;
  // Throws Error if it cannot be opened, leads out of the root, or is no longer that file.
  Descriptor Open(const SeenFile& file) const;

 private:
  Location Locate(const std::string& name) const;
  void List(Descriptor folder, const std::string& prefix);
  void Add(int folder, const char* entry, std::string name, bool is_wanted);

  const Location& path_;
  const PathPattern& pattern_;
  const bool lists_unwanted_;
  std::optional<std::string> only_name_;  // If the path is not a folder.
  bool is_absent_ = false;
  std::vector<SeenFile> files_;
  std::vector<std::string> unlisted_;  // What the names start with that could not be listed.
};

}  // namespace penstock::ingress
