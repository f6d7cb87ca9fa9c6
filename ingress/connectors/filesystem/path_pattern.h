#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "engine/expression/regex.h"

namespace penstock::ingress {

// Which of a folder's files a source reads: 'source.path.regex-pattern'. Immutable.
class PathPattern {
 public:
  // Every file.
  PathPattern() = default;
  // Throws Error if `pattern` is malformed.
  PathPattern(const std::string& pattern, const std::filesystem::path& absolute_folder)
      : folder_((absolute_folder / "").string()) {
    regex_.emplace(pattern);  // Alone first, so that an error quotes what the user wrote.
    regex_.emplace("\\A(?:" + pattern + ")\\z");
  }

  // `name` is a path from the folder. Flink matches only the absolute one, which in the daemon would tie a
  // script to files.root.
  bool Matches(const std::string& name) const {
    return !regex_ || regex_->IsIn(name) || regex_->IsIn(folder_ + name);
  }

 private:
  std::string folder_;
  std::optional<engine::Regex> regex_;
};

}  // namespace penstock::ingress
