. /tmp/rv/env.sh;  export PYTHONPATH=/tmp/rv/src0
p exc3
echo 'long check(long); long each(long n){return check(n)+1;}' >e.c
cat >m.cc <<'X'
#include <cstdio>
#include <cstdlib>
extern "C" long each(long);
extern "C" long check(long n){if(n==5000)throw 3;return n;}
int main(int c,char**v){long s=0;for(int i=0;i<300;i++)try{s+=each(atol(v[1]));}catch(int){s++;} printf("%ld\n",s);}
X
t "gcc -O2 -c e.c && g++ -O2 m.cc e.o -o prog" 1000 5000
p script
cp /tmp/rv/common/p/m.c .;  echo 'extern char b[],e[]; long value(long n){return n<10?e-b:0;}' >v.c; echo 'char tab[64]={1};' >tab.c
echo 'SECTIONS{ .tab : { b = . ; KEEP(*tab.o(.data*)) e = . ; } } INSERT BEFORE .data;' >s.ld
t "gcc -O2 -c tab.c && gcc -O2 m.c v.c tab.o -Wl,-T,s.ld -o prog" 1000 4
