// Any bytes, as a segment of a log: it is recovered and read through, or refused with an error. Unless the
// first byte is odd, the checksums are first put right, so that the search gets past them.

#include <unistd.h>

#include <cstring>
#include <fstream>

#include "ingress/storage/log_reader.h"

namespace {

using namespace penstock;
namespace fs = std::filesystem;

struct QuickDisk final : Disk {
  int Sync(int /*descriptor*/) override { return 0; }
};

std::string WithRightChecksums(std::string_view bytes) {
  constexpr size_t kHeaderBytes = 24, kLengthsAt = 8;
  const auto take = [&](size_t count) {
    return std::exchange(bytes, bytes.substr(std::min(count, bytes.size()))).substr(0, count);
  };
  storage::FrameBatch batch(storage::FileKind::kLog);
  for (take(storage::FrameFile::kFirstFrame); bytes.size() >= kHeaderBytes;) {
    std::array<uint32_t, 2> lengths{};
    std::memcpy(lengths.data(), take(kHeaderBytes).data() + kLengthsAt, sizeof(lengths));
    const std::string_view head = take(lengths[0]);
    batch.Add(head, take(lengths[1]));
  }
  std::string file;
  for (const std::string_view piece : batch.pieces()) file += piece;
  return file;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static QuickDisk disk;
  static memory::Pool pool({.limit_bytes = size_t{64} << 20, .hbm_mode = memory::HbmMode::kOff});
  static const fs::path folder = fs::temp_directory_path() / ("penstock-fuzz-" + std::to_string(::getpid()));
  if (size == 0) return 0;
  const std::string_view bytes(reinterpret_cast<const char*>(data) + 1, size - 1);
  fs::create_directory(folder);
  std::ofstream(folder / "0000000001.log", std::ios::binary)
      << (data[0] % 2 == 1 ? std::string(bytes) : WithRightChecksums(bytes));
  try {
    const auto log = storage::TableLog::Open(std::make_shared<storage::LogWriter>(disk), {folder});
    const uint64_t first = storage::FindStart(log, [](const storage::SegmentStart&) { return true; }).turns;
    for (storage::LogReader reader(log, first); reader.turns() < log->end().turns;)
      reader.Next().ReadRows(pool);
  } catch (const Error& error) {
    PENSTOCK_CHECK(std::string_view(error.what()).find(folder.string()) != std::string_view::npos);
  }
  fs::remove_all(folder);
  return 0;
}
