#pragma once

namespace penstock::dsl {

// A stretch of a script, counted in code points. Lines end at LF. A stretch may run over several
// lines, and is empty at the end of the script.
struct Position {
  int line = 0;    // From 1; 0 means that there is no position.
  int column = 0;  // From 1.
  int length = 0;

  friend bool operator==(const Position&, const Position&) = default;
};

}  // namespace penstock::dsl
