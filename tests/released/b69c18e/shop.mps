* Names are percent-encoded
NAME LP
OBJSENSE
    MAX
ROWS
 N OBJ
 L oak%20wood
 G %4EAME
 E 100%25
COLUMNS
 pants OBJ 25.0
 pants oak%20wood 2.0
 pants %4EAME 2.0
 pants 100%25 1.0
 shirts%20%24 OBJ 30.0
 shirts%20%24 oak%20wood 6.0
 shirts%20%24 %4EAME 1.0
 shirts%20%24 100%25 -1.0
 é OBJ -0.1
 é %4EAME 1.0
 é 100%25 0.5
RHS
 RHS OBJ -4.5
 RHS oak%20wood 180.0
 RHS %4EAME 10.0
 RHS 100%25 3.0
RANGES
 RNG %4EAME 70.0
BOUNDS
 LO BND shirts%20%24 -2.0
 UP BND shirts%20%24 25.0
 MI BND é
 UP BND é 7.0
ENDATA
