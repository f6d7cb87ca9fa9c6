#include "ingress/connectors/filesystem/followed_places.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "ingress/storage/frames.h"
#include "ingress/storage/packing.h"

namespace penstock::ingress {

void Fields(auto& io, FollowedPlace& it) {
  io(it.id, it.name_checksum, it.finished_version, it.has_grown, it.has_held_watermark, it.mark.offset,
     it.mark.lines, it.mark.head_bytes, it.mark.head_checksum, it.mark.tail_checksum, it.mark.within_line);
}

uint32_t ShortChecksum(std::string_view bytes) {
  return std::max(static_cast<uint32_t>(storage::Checksum(bytes)), 1U);
}

FollowedPlaces::FollowedPlaces(std::string_view packed) {
  std::vector<FollowedPlace> records;
  if (!packed.empty()) storage::Unpack(packed, records);
  for (const FollowedPlace& place : records) places_[place.id] = place;
}

void FollowedPlaces::Put(const FollowedPlace& place) {
  places_[place.id] = place;
  records_ += storage::Pack(place);
  ++record_count_;
  has_changed_ = true;
}

void FollowedPlaces::Forget(uint64_t id) {
  if (places_.erase(id) != 0) has_forgotten_ = has_changed_ = true;
}

std::string FollowedPlaces::Pack() {
  if (std::exchange(has_forgotten_, false) || record_count_ > places_.size() + places_.size() / 16) {
    storage::Packer packer;
    for (const auto& [id, place] : places_) packer(place);
    records_ = packer.Finish();
    record_count_ = places_.size();
  }
  has_changed_ = false;
  return storage::Pack(record_count_) + records_;
}

}  // namespace penstock::ingress
