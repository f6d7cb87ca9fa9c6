// Flink's SQL dialect, one statement at a time.
//
// The lexer is given the script with its ASCII letters in upper case, so keywords are plain
// literals here; names and strings are then read from the original text.
//
// Every choice is settled within a few tokens. That keeps parsing linear, makes SLL prediction
// enough, and bounds the prediction cache, which lives as long as the process. So operators have a
// rule for each precedence level, and shapes that differ only after a whole expression share one
// alternative, for TreeBuilder to tell apart.
//
// A new keyword is reserved until it is added to one of the lists under "Names".
grammar Sql;

// A "(" that holds a query. Telling `((SELECT ...) UNION ...)` from `((SELECT ...) + 1)` would
// take unbounded lookahead, so parser.cc marks these beforehand.
tokens { QUERY_OPEN }

root : statement EOF ;

// Statements

statement
  : 'CREATE' temporary='TEMPORARY'? 'TABLE' ifNotExists? objectName
    '(' tableElement (',' tableElement)* ')' comment? ('WITH' '(' (option (',' option)*)? ')')?  # createTable
  | 'CREATE' temporary='TEMPORARY'? 'VIEW' ifNotExists? objectName nameList? comment? 'AS' query # createView
  | 'DROP' temporary='TEMPORARY'? ('TABLE' | view='VIEW') (ifExists='IF' 'EXISTS')? objectName   # drop
  | (explain='EXPLAIN' ('PLAN' 'FOR')?)? (query | insert)                                        # run
  | 'EXPLAIN' 'ANALYZE' ('JOB'? STRING | query)                                                  # analyze
  | 'SET' option?                                                                                # set
  | 'RESET' STRING?                                                                              # resetOption
  | 'SHOW' ('TABLES' | views='VIEWS' | jobs='JOBS')                                              # show
  | 'SHOW' 'CREATE' ('TABLE' | view='VIEW') objectName                                           # showCreate
  | ('DESCRIBE' | 'DESC') ('JOB' STRING | objectName)                                            # describe
  | 'STOP' 'JOB' STRING ('WITH' drain='DRAIN')?                                                  # stopJob
  ;

insert : 'INSERT' ('INTO' | overwrite='OVERWRITE') objectName nameList? query ;

tableElement
  : 'WATERMARK' 'FOR' name 'AS' expression                                    # watermark
  | primaryKey nameList notEnforced?                                          # tableKey
  | name ('AS' expression | typeName (metadata | primaryKey notEnforced?)?) comment?  # column
  ;

metadata : 'METADATA' ('FROM' STRING)? isVirtual='VIRTUAL'? ;
primaryKey : ('CONSTRAINT' name)? 'PRIMARY' 'KEY' ;
notEnforced : 'NOT' 'ENFORCED' ;
ifNotExists : 'IF' 'NOT' 'EXISTS' ;
comment : 'COMMENT' STRING ;
option : key=STRING '=' value=STRING ;

// Queries

query : ('WITH' commonTable (',' commonTable)*)? unionChain orderBy? rowLimit? rowOffset? rowFetch? ;

commonTable : name nameList? 'AS' subquery ;
subquery : (QUERY_OPEN | '(') query ')' ;

unionChain : operands+=intersectChain (operators+=unionOperator operands+=intersectChain)* ;
intersectChain : operands+=queryTerm (operators+=intersectOperator operands+=queryTerm)* ;
unionOperator : ('UNION' | 'EXCEPT') (all='ALL' | 'DISTINCT')? ;
intersectOperator : 'INTERSECT' (all='ALL' | 'DISTINCT')? ;

queryTerm : select | 'VALUES' expressions | 'TABLE' objectName | subquery ;

select
  : 'SELECT' quantifier? selectItem (',' selectItem)*
    ('FROM' operands+=joinChain (commas+=',' operands+=joinChain)*)?
    ('WHERE' where=expression)?
    ('GROUP' 'BY' grouping (',' grouping)*)?
    ('HAVING' having=expression)?
    ('WINDOW' namedWindow (',' namedWindow)*)?
    ('QUALIFY' qualify=expression)?
  ;

quantifier : 'ALL' | distinct='DISTINCT' ;
selectItem : star | expression alias? ;
star : '*' ;
alias : 'AS' name | bareAlias ;

grouping : 'GROUPING' 'SETS' '(' grouping (',' grouping)* ')' | '(' ')' | expression ;

orderBy : 'ORDER' 'BY' sortKey (',' sortKey)* ;
sortKey : expression ('ASC' | descending='DESC')? ('NULLS' (first='FIRST' | last='LAST'))? ;
rowLimit : 'LIMIT' (INTEGER | 'ALL') ;
rowOffset : 'OFFSET' INTEGER ('ROW' | 'ROWS')? ;
rowFetch : 'FETCH' ('FIRST' | 'NEXT') INTEGER? ('ROW' | 'ROWS') 'ONLY' ;

namedWindow : name 'AS' window ;
window : '(' name? ('PARTITION' 'BY' expressions)? orderBy? frame? ')' ;
frame : ('ROWS' | range='RANGE') ('BETWEEN' low=frameBound 'AND' high=frameBound | low=frameBound) ;
frameBound : 'CURRENT' 'ROW' | (unbounded='UNBOUNDED' | sum) (preceding='PRECEDING' | following='FOLLOWING') ;

// Relations

joinChain : aliasedRelation join* ;
join : joinOperator aliasedRelation ('ON' expression | 'USING' nameList)? ;
joinOperator
  : kind='CROSS' 'JOIN'
  | natural='NATURAL'? (kind='INNER' | kind=('LEFT' | 'RIGHT' | 'FULL') 'OUTER'?)? 'JOIN'
  ;

aliasedRelation : relation (alias nameList?)? ;
relation
  : objectName asOf?                                        # namedRelation
  | ('TABLE' '(' call ')' | call) withOrdinality?           # functionRelation
  | QUERY_OPEN query ')'                                    # queryRelation
  | '(' joinChain ')'                                       # nestedRelation
  ;
asOf : 'FOR' 'SYSTEM_TIME' 'AS' 'OF' sum ;
withOrdinality : 'WITH' 'ORDINALITY' ;

// Expressions, from the loosest operators to the tightest, in Calcite's order

expressions : expression (',' expression)* ;

expression : operands+=conjunction ('OR' operands+=conjunction)* ;
conjunction : operands+=negation ('AND' operands+=negation)* ;
negation : nots+='NOT'* predicate comparisons+=comparison* ;
predicate : sum membership? ;
sum : operands+=product (operators+=('+' | '-') operands+=product)* ;
product : operands+=factor (operators+=('*' | '/' | '%' | '||') operands+=factor)* ;
factor : signs+=('+' | '-')* primary accessors+=accessor* ;

comparison
  : op=('=' | '<>' | '!=' | '<' | '<=' | '>' | '>=') predicate
  | 'IS' negated='NOT'? (
      op=('NULL' | 'TRUE' | 'FALSE' | 'UNKNOWN')
    | op='DISTINCT' 'FROM' predicate
    | op='JSON' shape=('VALUE' | 'ARRAY' | 'OBJECT' | 'SCALAR')?
    )
  ;

membership
  : negated='NOT'? (
      op='IN' (QUERY_OPEN query ')' | '(' expressions ')')
    | op='BETWEEN' (symmetric='SYMMETRIC' | 'ASYMMETRIC')? sum 'AND' sum
    | (op='LIKE' | op='SIMILAR' 'TO') sum ('ESCAPE' sum)?
    | op='OVERLAPS' sum
    )
  ;

// ARRAY[...] and MAP[...] arrive as subscripts.
accessor : '.' (name | star) | '[' expressions ']' ;

primary
  : (INTEGER | DECIMAL | APPROXIMATE | STRING | BINARY | 'TRUE' | 'FALSE' | 'NULL')  # literal
  | ('DATE' | 'TIME' | 'TIMESTAMP') STRING                                           # typedLiteral
  | 'INTERVAL' sign=('+' | '-')? STRING intervalUnits                                # interval
  | 'CASE' subject=expression? whenClause+ ('ELSE' otherwise=expression)? 'END'      # caseOf
  | ('CAST' | 'TRY_CAST') '(' expression 'AS' typeName ')'                           # cast
  | 'EXISTS' subquery                                                                # exists
  | specialCall                                                                      # special
  | call callFilter? over?                                                           # function
  | name                                                                             # reference
  | QUERY_OPEN query ')'                                                             # scalarQuery
  | '(' expressions ')'                                                              # parenthesized
  ;

whenClause : 'WHEN' conditions+=expression (',' conditions+=expression)* 'THEN' result=expression ;

specialCall
  : 'EXTRACT' '(' timeUnit 'FROM' expression ')'
  | ('FLOOR' | 'CEIL' | 'CEILING') '(' expression ('TO' timeUnit)? ')'
  | 'SUBSTRING' '(' expression ('FROM' | ',') expression (('FOR' | ',') expression)? ')'
  | 'OVERLAY' '(' expression 'PLACING' expression 'FROM' expression ('FOR' expression)? ')'
  | 'POSITION' '(' sum 'IN' expression ('FROM' expression)? ')'
  | 'TRIM' '(' side=('BOTH' | 'LEADING' | 'TRAILING')? ('FROM' expression | expression ('FROM' expression)?) ')'
  ;

call : functionName '(' (star | quantifier? argument ((',' | jsonValue) argument)* jsonClauses?)? ')' ;
argument : argumentName? (tableArgument | expression) tablePartition? | jsonKey ;
argumentName : name '=>' ;
tableArgument : 'TABLE' (objectName | subquery) ;
tablePartition : 'PARTITION' 'BY' (name | nameList) ;
jsonClauses : 'RETURNING' typeName jsonFallback* | jsonFallback+ ;
jsonFallback
  : ('NULL' | 'TRUE' | 'FALSE' | 'UNKNOWN' | 'ERROR' | 'ABSENT' | 'DEFAULT' expression) 'ON' ('EMPTY' | 'ERROR' | 'NULL')
  ;
jsonKey : 'KEY' STRING ;
jsonValue : 'VALUE' ;
callFilter : 'FILTER' '(' 'WHERE' expression ')' ;
over : 'OVER' (name | window) ;

intervalUnits : timeUnit unitPrecision? ('TO' timeUnit unitPrecision?)? ;
unitPrecision : '(' INTEGER (',' INTEGER)? ')' ;
timeUnit : WORD ;

// Types

typeName : baseType typeSuffix* ;
baseType
  : 'ROW' ('<' rowField (',' rowField)* '>' | '(' rowField (',' rowField)* ')')  # rowType
  | 'INTERVAL' intervalUnits                                                     # intervalType
  | (WORD | 'DATE' | 'TIME' | 'TIMESTAMP' | 'ARRAY' | 'MULTISET' | 'JSON')
    typeWord? typeArguments? timeZone?                                           # namedType
  ;
rowField : name typeName STRING? ;
typeWord : 'PRECISION' | 'VARYING' ;
typeArguments : '(' INTEGER (',' INTEGER)* ')' | '<' typeName (',' typeName)* '>' ;
timeZone : (without='WITHOUT' | 'WITH' local='LOCAL'?) 'TIME' 'ZONE' ;
typeSuffix : notNull='NOT'? 'NULL' | collection=('ARRAY' | 'MULTISET') ;

// Names

objectName : name ('.' name)* ;
nameList : '(' name (',' name)* ')' ;

name : WORD | QUOTED_NAME | plainKeyword | clauseKeyword | specialFunctionKeyword ;
bareAlias : WORD | QUOTED_NAME | plainKeyword | specialFunctionKeyword ;
functionName : WORD | QUOTED_NAME | plainKeyword | clauseKeyword ;

// A name wherever one may stand.
plainKeyword
  : 'ABSENT' | 'ANALYZE' | 'ARRAY' | 'ASC' | 'BY' | 'COMMENT' | 'CONSTRAINT' | 'CURRENT' | 'DATE' | 'DEFAULT'
  | 'DESC' | 'DRAIN' | 'EMPTY' | 'ENFORCED' | 'ERROR' | 'FILTER' | 'FIRST' | 'FOLLOWING' | 'GROUPING' | 'IF'
  | 'INTERVAL' | 'JOB' | 'JOBS' | 'JSON' | 'KEY' | 'LAST' | 'LOCAL' | 'METADATA' | 'MULTISET' | 'NEXT' | 'NULLS'
  | 'OBJECT' | 'OF' | 'ONLY' | 'ORDINALITY' | 'OVERWRITE' | 'PARTITION' | 'PLACING' | 'PLAN' | 'PRECEDING'
  | 'PRECISION' | 'PRIMARY' | 'RANGE' | 'RESET' | 'RETURNING' | 'ROW' | 'ROWS' | 'SCALAR' | 'SETS' | 'SHOW'
  | 'STOP' | 'SYSTEM_TIME' | 'TABLES' | 'TEMPORARY' | 'TIME' | 'TIMESTAMP' | 'TO' | 'UNBOUNDED' | 'UNKNOWN'
  | 'VALUE' | 'VARYING' | 'VIEW' | 'VIEWS' | 'VIRTUAL' | 'WATERMARK' | 'WITHOUT' | 'ZONE'
  ;

// These follow an expression or a table, or show that a semicolon is missing: an alias only after AS.
clauseKeyword
  : 'CREATE' | 'CROSS' | 'DESCRIBE' | 'DROP' | 'END' | 'ESCAPE' | 'EXPLAIN' | 'FETCH' | 'FULL' | 'INNER'
  | 'INSERT' | 'INTO' | 'LEFT' | 'LIMIT' | 'NATURAL' | 'OFFSET' | 'OUTER' | 'OVER' | 'OVERLAPS' | 'QUALIFY'
  | 'RIGHT' | 'SET' | 'SIMILAR' | 'USING' | 'WINDOW'
  ;

// Before "(", these have a syntax of their own.
specialFunctionKeyword
  : 'CAST' | 'CEIL' | 'CEILING' | 'EXTRACT' | 'FLOOR' | 'OVERLAY' | 'POSITION' | 'SUBSTRING' | 'TRIM'
  | 'TRY_CAST'
  ;

// Tokens

OPEN : '(' ;
SEMICOLON : ';' ;

// No rule takes it. Were it a name, `LATERAL UNNEST(a)` would be a table with an alias.
LATERAL : 'LATERAL' ;

INTEGER : DIGIT+ ;
DECIMAL : DIGIT+ '.' DIGIT* | '.' DIGIT+ ;
APPROXIMATE : (INTEGER | DECIMAL) 'E' [+-]? DIGIT+ ;
STRING : UNCLOSED_STRING '\'' ;
BINARY : 'X' STRING ;
QUOTED_NAME : UNCLOSED_NAME '`' ;
WORD : LETTER (LETTER | DIGIT)* ;

// Mistakes are tokens that no rule takes, so the lexer never fails and the first error in the text
// is the one reported.
HINT : '/*+' .*? '*/' ;
UNCLOSED_COMMENT : '/*' ;
UNCLOSED_STRING : '\'' (~'\'' | '\'\'')* ;
UNCLOSED_NAME : '`' (~[`\r\n] | '``')* ;
DOUBLE_QUOTED : '"' ~["\r\n]* '"'? ;
BAD_NUMBER : (INTEGER | DECIMAL) LETTER (LETTER | DIGIT)* ;

SPACE : ([ \t\r\n\f]+ | '--' ~[\r\n]*) -> skip ;
BLOCK_COMMENT : '/*' .*? '*/' -> skip ;

STRAY : . ;

fragment DIGIT : [0-9] ;
// Beyond ASCII, the blocks of alphabets and ideographs, but not those of spaces and punctuation.
fragment LETTER : [A-Z_$\u00B5\u00C0-\u00D6\u00D8-\u00F6\u00F8-\u1FFF\u3040-\uD7FF\uF900-\uFAFF] ;
