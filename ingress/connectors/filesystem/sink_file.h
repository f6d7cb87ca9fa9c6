#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "ingress/connectors/filesystem/location.h"

namespace penstock::ingress {

// How far a sink's file had got. The checksum tells it from another file that has since taken its name.
struct FileMark {
  static FileMark Parse(const std::string& packed);
  static FileMark AtStartOf(int64_t part);

  int64_t part = 0;  // Its number in a folder. If `is_open` is false, that of the next.
  bool is_open = false;
  uint64_t size = 0;
  uint64_t last_checksum = 0;  // Of the last few KiB before `size`.
};

// The notice for a file or folder that another hand has changed.
std::string NotAsLeft(const std::string& name);

// Takes `file`, which is open for reading and writing, back to `mark` as `start` asks. If it is not the
// file that was marked, it is left as it is, with a notice. Throws Error.
void Rewind(int file, const std::string& name, const FileMark& mark, const SinkStart& start,
            const Format& format);

// Reads `file` from its start up to the first row that is not whole, or to its end. Throws Error.
uint64_t EndOfReadableRows(int file, const std::string& name, const Format& format);

// The ledger of the regular file that a sink is writing, or of one part file after another.
class FileLedger final : public engine::SinkLedger {
 public:
  FileLedger(Disk& disk, std::filesystem::path folder, int64_t next_part)
      : disk_(disk), folder_(std::move(folder)), mark_{next_part} {}

  // From now on it is `file`, which is open for reading too. It syncs the one before. Throws Error.
  void Follow(int file, std::string name, int64_t part);
  void NoteFailure();
  // Around each write, so that no mark falls within a row. What a write that broke off has left is cut.
  void BeginWrite();
  void EndWrite(bool is_whole) noexcept;

  std::string Mark() override;
  void Sync() override;
  bool broken() const override;

 private:
  Disk& disk_;
  const std::filesystem::path folder_;
  std::mutex syncing_;  // One sync must not end before another that has taken on the new names.
  mutable std::mutex mutex_;
  std::shared_ptr<const Descriptor> file_;
  std::string name_;
  FileMark mark_;
  std::optional<uint64_t> size_before_write_;
  bool names_synced_ = false;
  bool broken_ = false;
};

}  // namespace penstock::ingress
