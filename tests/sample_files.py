"""Small files of our own, in the formats that several tests read."""

BIF = """network pair { }
variable A { type discrete [ 2 ] { no, yes }; }
variable B { type discrete [ 2 ] { <5, été }; }
probability ( A ) { table 0.7, 0.3; }
probability ( B | A ) {
  (no) 0.9, 0.1;
  (yes) 0.2, 0.8;
}
"""


UAI = "BAYES\n3\n2 3 2\n3\n1 0\n1 1\n3 0 1 2\n2 .7 .3\n3 .5 .3 .2\n12\n.9 .1 .8 .2 .7 .3\n.4 .6 .3 .7 .2 .8\n"


ALIST = "7 3\n3 4\n2 2 3 2 1 1 1\n4 4 4\n1 3 0\n1 2 0\n1 2 3\n2 3 0\n1 0 0\n2 0 0\n3 0 0\n1 2 3 5\n2 3 4 6\n1 3 4 7\n"
