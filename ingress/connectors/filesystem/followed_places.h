#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace penstock::ingress {

// Short, since a position holds several for each file. Never 0.
uint32_t ShortChecksum(std::string_view bytes);

// How much of a file's text, once that is unwrapped, has been read, and how to know that text again.
struct ReadMark {
  uint64_t offset = 0;
  uint64_t lines = 0;
  uint64_t head_bytes = 0;
  uint32_t head_checksum = 0;
  uint32_t tail_checksum = 0;  // Of the last bytes before `offset`.
  bool within_line = false;    // The last row was taken without its line end.
};

// What a restart needs to know of one followed file.
struct FollowedPlace {
  uint64_t id = 0;                // SeenFile::id.
  uint32_t name_checksum = 0;     // 0 once the file has left that name.
  uint32_t finished_version = 0;  // The SeenFile::version of which nothing is left to read, if any.
  bool has_grown = false;
  bool has_held_watermark = false;
  ReadMark mark;
};

// The position of a source that follows files, as FeedPosition::source holds it. Each delivery needs it
// whole, so it is kept packed: a change is appended, and overrides what came before. Used by one thread.
class FollowedPlaces {
 public:
  // Throws Error if `packed` is damaged.
  explicit FollowedPlaces(std::string_view packed);

  const std::map<uint64_t, FollowedPlace>& by_id() const { return places_; }
  void Put(const FollowedPlace& place);
  void Forget(uint64_t id);

  // Since Pack was last called.
  bool has_changed() const { return has_changed_; }
  std::string Pack();
  size_t packed_bytes() const { return records_.size(); }

 private:
  std::map<uint64_t, FollowedPlace> places_;
  std::string records_;
  size_t record_count_ = 0;
  bool has_forgotten_ = true;  // So `records_` must be made afresh.
  bool has_changed_ = false;
};

}  // namespace penstock::ingress
