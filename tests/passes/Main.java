/** One method for each pass, named after it, and called until it is optimized. */
public class Main {
    static final class Point {
        int x;
        Point next;
    }

    static Point escaped;

    static int tidy(int[] values, int scale) {
        int sum = 0;
        for (int i = 0; i < 9; i++) {
            sum += values[i] * scale;
            scale += 0;
        }
        return sum;
    }

    static int deadCode(int a, int b) {
        int unused = a * b + 7;
        unused ^= a;
        return a > 100 ? a - b : b;
    }

    static int counters(int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            sum += i % 4;
        }
        return sum;
    }

    static int memory(Point point, int[] values) {
        point.x = 1;
        point.x = point.x + 2;
        values[0] = point.x;
        return values[0] + point.x;
    }

    static int escape(int value) {
        Point point = new Point();
        point.x = value;
        if (value % 4 == 0) {
            escaped = point;
            return 0;
        }
        Integer boxed = point.x + 1000;
        return boxed;
    }

    static int selects(int value) {
        return (value & 1) == 0 ? value >> 1 : value + 3;
    }

    static int hoist(Point point, int count) {
        int sum = 0;
        for (int i = 0; i < count; i++) {
            sum += point.next.x * count ^ i;
        }
        return sum;
    }

    static int rangeChecks(int[] values, int count) {
        int hash = 0;
        for (int i = 1; i < count; i++) {
            hash = hash * 31 + values[i - 1];
        }
        return hash;
    }

    static int polls(int count) {
        int hash = 0;
        for (int i = 0; i < count; i++) {
            hash = hash * 31 + i;
        }
        return hash;
    }

    static int vectorize(int[] values) {
        int sum = 0;
        for (int value : values) {
            sum += value * 3;
        }
        return sum;
    }

    static int unroll(int[] values) {
        int hash = 0;
        for (int value : values) {
            hash = hash * 31 + value;
        }
        return hash;
    }

    static Point latePolls(Point point, int wanted) {
        while (point.x != wanted) point = point.next;
        return point;
    }

    static void locks(Point point) {
        synchronized (point) {
            point.x++;
        }
        synchronized (point) {
            point.x *= 3;
        }
    }

    static final class Counter {
        volatile int count;
    }

    static Counter published;

    static void privateStores(int start) {
        Counter counter = new Counter();
        counter.count = start;
        published = counter;
        counter.count = start + 1;
    }

    static int fences(Counter first, Counter second) {
        first.count = 1;
        second.count = 2;
        return first.count > 0 ? 1 : 0;
    }

    static long emptyLoops(int count) {
        long sum = 0;
        for (int i = 0; i < count; i++) sum += 3;
        return sum;
    }

    static long longCounters(long limit) {
        long sum = 0;
        for (long i = 0; i < limit; i++) sum ^= i * i;
        return sum;
    }

    static final int[] TABLE = new int[16];

    static int constantObjects(int count) {
        int index = 0;
        while (--count > 0) index = TABLE[index & 15];
        return index;
    }

    static Point barriers(Point next) {
        Point point = new Point();
        point.next = next;
        next.next = point;
        return point;
    }

    static int states(Point point) {
        return opaque(point.x) + point.x;
    }

    static int opaque(int value) {
        return value + 1;
    }

    public static void main(String[] args) {
        int[] values = new int[40];
        Point point = new Point();
        point.next = point;
        Point head = new Point();
        head.x = Integer.MIN_VALUE + 1;
        head.next = point;
        for (int i = 0; i < 6000; i++) {
            tidy(values, i);
            deadCode(i, 2);
            counters(9);
            memory(point, values);
            escape(i);
            selects(i);
            hoist(point, 20);
            rangeChecks(values, 30);
            polls(100);
            vectorize(values);
            unroll(values);
            latePolls(head, i % 2 == 0 ? head.x : point.x);
            locks(point);
            privateStores(point.x);
            fences(published, published);
            emptyLoops(10);
            longCounters(10);
            constantObjects(10);
            barriers(point);
            states(point);
        }
    }
}
