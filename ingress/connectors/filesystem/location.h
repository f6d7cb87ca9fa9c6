#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/descriptor.h"
#include "ingress/connectors/connector.h"

namespace penstock::ingress {

// A table's 'path' under its root. Links can change, so every use follows them afresh, and throws
// Error if they leave a confined root. Immutable.
class Location {
 public:
  // Takes a plain path or a file: URI.
  Location(std::string text, FileRoot root);

  // As the user wrote it.
  const std::string& text() const { return text_; }
  Disk* disk() const { return root_.disk; }
  // Absolute, with no link, "." or "..". What it names need not exist.
  std::filesystem::path Resolve() const;
  // Absolute, with its links as they are.
  std::filesystem::path Absolute() const { return path_.lexically_normal(); }
  // Of a folder: the files in it and below it, by their paths from it, in order. Not those whose names, or
  // whose folders' names, start with "." or "_", as unfinished ones do.
  std::vector<std::string> ListFiles() const;
  Location Child(const std::string& name) const;
  Location Sibling(const std::string& name) const;
  // Whether it is a folder, or is written as one with a last slash.
  bool IsFolder() const;
  // Of the file that it names; not_found if there is none.
  std::filesystem::file_type type() const;
  // The process's own descriptor, if this is /dev/stdin, /dev/stdout or /dev/stderr.
  std::optional<int> StandardStream() const;

  // As open(2), but with O_CREAT the folders above are created too, and with O_DIRECTORY as well
  // the path itself is. If it fails, the result is empty and `error_code` is the reason.
  Descriptor TryOpen(int flags, int& error_code) const;
  Descriptor Open(int flags) const;
  // Of a regular file that is small enough to hold in memory.
  std::string ReadWhole() const;
  Error CannotOpen(int error_code) const;

 private:
  std::string text_;
  FileRoot root_;
  std::filesystem::path path_;  // Absolute.
};

}  // namespace penstock::ingress
