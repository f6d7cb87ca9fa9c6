set(PENSTOCK_ANTLR_JAR "" CACHE FILEPATH
    "A complete ANTLR jar to run in place of antlr4, where that tool and the runtime do not match")

if(PENSTOCK_ANTLR_JAR)
  find_package(Java REQUIRED COMPONENTS Runtime)
  set(antlr "${Java_JAVA_EXECUTABLE}" -jar "${PENSTOCK_ANTLR_JAR}")
else()
  find_program(ANTLR4_TOOL antlr4 REQUIRED)
  set(antlr "${ANTLR4_TOOL}")
endif()

set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
set(generated_files SqlLexer.cpp SqlLexer.h SqlParser.cpp SqlParser.h)
list(TRANSFORM generated_files PREPEND "${generated}/")
add_custom_command(
  OUTPUT ${generated_files}
  COMMAND "${CMAKE_COMMAND}" "-DANTLR=${antlr}" "-DGRAMMAR=${CMAKE_CURRENT_SOURCE_DIR}/Sql.g4"
          "-DOUTPUT=${generated}" -P "${CMAKE_CURRENT_SOURCE_DIR}/generate_parser.cmake"
  DEPENDS Sql.g4 generate_parser.cmake
  COMMENT "Generating the SQL parser"
  VERBATIM)
# clang-tidy needs the generated headers, but nothing compiled.
add_custom_target(penstock_dsl_generate DEPENDS ${generated_files})

add_library(penstock_dsl_grammar STATIC ${generated_files})
add_dependencies(penstock_dsl_grammar penstock_dsl_generate)
target_include_directories(penstock_dsl_grammar SYSTEM PUBLIC "${generated}" "${ANTLR4_INCLUDE_DIR}")
# Binding its thousands of symbols would be a good part of the time that a process takes to start.
target_link_libraries(penstock_dsl_grammar PUBLIC $<IF:$<TARGET_EXISTS:antlr4_static>,antlr4_static,antlr4_shared>)
# Parsing spends its time in the runtime library, so optimising this code only slows the build.
target_compile_options(penstock_dsl_grammar PRIVATE -O0 -w)

penstock_library(dsl
  SOURCES diagnostic.cc explain_failure.cc grammar_probe.cc literals.cc parser.cc secrets.cc spelling.cc
          statement_lexer.cc statement_set.cc token.cc tree_expressions.cc tree_queries.cc tree_statements.cc
          tree_types.cc unsupported.cc utf8.cc
  PRIVATE penstock_dsl_grammar fmt::fmt Threads::Threads)
