#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/data/windows.h"
#include "engine/state/run.h"

// State as it leaves the process: a bundle of keys and records in plain bytes, which has a version and
// a checksum, holds no pointer, and says nothing of the workers that made it.
namespace penstock::engine {

// Where in its operator the records belong.
struct SavedPlace {
  uint32_t store = 0;
  WindowRange windows;
};

inline constexpr size_t kMostSavedRecords = size_t{1} << 14;

// Passes the pieces' records to `write`, in order, in bundles of at most so many.
void SaveRecords(SavedPlace place, const RecordShape& shape, std::span<const RunPiece> pieces,
                 const Operator::StateWriter& write);

// Throws Error if the bytes are damaged or of another version. Borrows them.
class SavedRun {
 public:
  explicit SavedRun(std::string_view bytes);

  const SavedPlace& place() const { return place_; }
  size_t record_count() const;
  // Valid while this is. Throws Error if the records were saved in another shape.
  std::span<const Pair> Read(const RecordShape& shape);

 private:
  std::string_view bytes_;
  SavedPlace place_;
  std::vector<std::byte> records_;
  std::vector<Pair> pairs_;
};

}  // namespace penstock::engine
