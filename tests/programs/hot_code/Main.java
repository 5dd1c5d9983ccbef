import java.lang.invoke.MethodHandles;
import java.lang.ref.WeakReference;
import java.security.AccessControlContext;
import java.security.AccessController;
import java.security.PrivilegedAction;
import java.security.ProtectionDomain;
import java.util.Arrays;
import java.util.function.IntFunction;

/** What the optimizing tier replaces or removes: each case runs until it is optimized, and then meets the unusual. */
public class Main {
    static final int WARM = 12_000;
    static Object kept;

    static class Pair implements Cloneable {
        byte small;
        long large;
        Object link;

        Pair copy() {
            try {
                return (Pair) clone();
            } catch (CloneNotSupportedException e) {
                throw new AssertionError(e);
            }
        }
    }

    static class Triple extends Pair {
        int third = 3;
    }

    static void check(String label, IntFunction<Object> action) {
        StringBuilder line = new StringBuilder(label);
        for (int i = 0; i < WARM + 4; i++) {
            Object result;
            try {
                result = action.apply(Math.max(0, i - WARM));
            } catch (RuntimeException e) {
                result = e.getClass().getSimpleName();
            }
            if (i >= WARM - 1) {
                line.append(' ').append(result);
            }
        }
        System.out.println(line);
    }

    static int nestedLoops(int size) {
        int hash = 0;
        outer:
        for (int i = 0; i < size; i++) {
            int j = 0;
            while (true) {
                if (++j > 5) {
                    continue outer;
                }
                for (int k = 0; k < 20_000; k++) {
                    hash = hash * 31 + i + j + k;
                }
            }
        }
        return hash;
    }

    /** Rotates an array by overlapping copies, none of which may be made twice. */
    static String rotated(int turns) {
        Object[] items = {1, 2, 3, 4, 5, 6, 7};
        for (int turn = 0; turn < turns; turn++) {
            rotate(items);
        }
        return Arrays.toString(items);
    }

    static void rotate(Object[] items) {
        Object last = items[items.length - 1];
        System.arraycopy(items, 0, items, 1, items.length - 1);
        items[0] = last;
    }

    public static void main(String[] args) {
        System.out.println("overlapping copies " + rotated(20_000_000));
        System.out.println("entered in an inner loop " + nestedLoops(40));
        check("arraycopy", n -> {
            short[] values = {1, 2, 3, 4, 5};
            System.arraycopy(values, n == 1 ? -1 : 0, values, 1, n == 2 ? Integer.MAX_VALUE : 2 + n % 3);
            return Arrays.toString(values);
        });
        check("instance clone", n -> {
            Pair pair = n == 2 ? new Triple() : new Pair();
            kept = pair;
            pair.small = (byte) (n - 2);
            pair.large = 1L << 40;
            pair.link = "link";
            Pair copy = pair.copy();
            return copy.getClass().getSimpleName() + copy.small + copy.large + copy.link + (copy instanceof Triple t ? t.third : 0);
        });
        Object[][] arrays = {{1, "a"}, new String[] {"b"}, {}, new Integer[] {2}};
        check("array clone", n -> arrays[n].clone().getClass().getSimpleName() + Arrays.toString(arrays[n].clone()));
        Object[][] targets = {new Comparable<?>[1], new CharSequence[1], new Number[1], new Object[1]};
        check("array store", n -> targets[n][0] = "text");
        check("exact product", n -> Math.multiplyExact(n == 1 ? Long.MIN_VALUE : 1L << 31, n == 1 ? -1L : 1L << 29 + n));
        check("square", n -> Math.pow(n == 1 ? Double.NaN : n - 2.5, 2));
        Object hashed = new Object();
        check("identity hash", n -> System.identityHashCode(n == 1 ? null : hashed) == (n == 1 ? 0 : hashed.hashCode()));
        WeakReference<Object> weak = new WeakReference<>(hashed);
        check("refers to", n -> {
            if (n == 2) {
                weak.clear();
            }
            return weak.refersTo(hashed);
        });
        check("caller", n -> MethodHandles.lookup().lookupClass().getName());
        Class<?>[] classes = {String.class, int.class, Runnable[].class, null};
        check("class queries", n -> Object.class.isAssignableFrom(classes[n]) + "/" + classes[n].isArray() + int[].class.isArray());
        AccessControlContext powerless = new AccessControlContext(new ProtectionDomain[] {new ProtectionDomain(null, null)});
        AccessControlContext usual = AccessController.doPrivileged((PrivilegedAction<AccessControlContext>) AccessController::getContext);
        check("privileged context", n -> AccessController.doPrivileged((PrivilegedAction<Boolean>) () -> {
            return AccessController.getContext().equals(usual);
        }, n == 2 ? powerless : null));
        check("removed cycle", n -> {
            Pair first = new Pair();
            Pair second = new Pair();
            first.link = second;
            second.link = first;
            second.small = (byte) (200 + n);
            synchronized (first) {
                return n == 2 ? "" + Thread.holdsLock(first) + (((Pair) first.link).link == first) + second.small : second.small;
            }
        });
        check("object carried through a loop", n -> {
            Pair previous = null;
            Pair pair = new Pair();
            Long sum = 100L;
            for (int i = 0; i < 9 + n; i++) {
                Pair next = n == 2 && i == 7 ? new Triple() : new Pair();
                next.large = pair.large * 3 + pair.small;
                next.small = (byte) (i * 50);
                if (n == 1 && i == 8) {
                    previous = pair;
                    next = pair;
                }
                pair = next;
                sum += i / 4 * n;
            }
            return pair.large + "/" + (pair == previous) + (sum == Long.valueOf(100));
        });
        check("one object in two locals", n -> {
            Pair left = new Pair();
            Pair right = new Pair();
            for (int i = 0; i < 9; i++) {
                left.large += i;
                long total = left.large + right.large;
                left = right = new Pair();
                left.large = total;
            }
            return left.large + n;
        });
        check("few turns", n -> {
            int[][] grid = new int[3][n == 1 ? -1 : 3 - n / 2];
            int[] weights = new int[] {1, 2, n}.clone();
            for (int row = 0; row < grid.length; row++) {
                for (int column = -1; column <= 1; column++) {
                    grid[row][column + 1] += weights[row] * column;
                    column -= n == 2 && grid[0][0] < 0 && row == 0 ? 0 : n / 4;
                }
            }
            return Arrays.deepToString(grid) + (grid[0] == grid[1]);
        });
        check("branches in an unrolled loop", n -> {
            int[] values = new int[41 + n];
            int total = 0;
            for (int i = 0; i < values.length; i++) {
                values[i] = i * 37 % 11;
                if (i > 0 && values[i] < 4) {
                    total += values[i - 1]++;
                }
            }
            return total;
        });
        check("counter near overflow", n -> {
            int turns = 0;
            int limit = n == 1 ? Integer.MAX_VALUE : 100;
            for (int i = limit - 99; i <= limit && turns < 500; i += 2) {
                turns++;
            }
            return turns;
        });
    }
}
