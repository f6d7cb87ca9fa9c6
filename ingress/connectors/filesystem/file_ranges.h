#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "ingress/connectors/source_thread.h"
#include "ingress/formats/format.h"

namespace penstock::ingress {

// How far a source has read, as FeedPosition::source holds it.
struct FilePlace {
  static FilePlace Parse(const std::string& packed);
  std::string Packed() const;

  // These two give a file its turn in a folder.
  EventTime first_time = kBeforeTime;
  std::string name;
  uint64_t offset = 0;  // In its text, once that is unwrapped.
  // Of its first bytes, which tell it from another that has taken its name.
  uint64_t head_bytes = 0;
  uint64_t head_checksum = 0;
};

// Part of a regular file, after its header.
struct FileSpan {
  std::shared_ptr<const Descriptor> file;  // Workers may still be reading when the source has stopped.
  std::string name;
  FormatPtr format;
  std::shared_ptr<const std::string> header;
  uint64_t begin;  // The start of a row.
  uint64_t end;
  size_t piece_bytes;  // A power of two.
  FilePlace place;     // But for its offset.
};

// Has the workers read and decode `span`, each a range of its own, so that this thread touches none
// of the bytes. A worker guesses where the row that its range starts in begins, and the feed takes its
// rows only if those before them end just there.
//
// Returns where the last row that was taken ends. The first range that guessed wrong, held no row's
// end, found no memory or could not be read in full is dropped with all after it. The caller reads on
// in sequence from there, and so meets any real fault itself.
uint64_t ReadInParallel(FileSpan span, Pump& pump);

}  // namespace penstock::ingress
