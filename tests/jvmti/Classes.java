import java.net.URL;
import java.net.URLClassLoader;
import java.util.List;

/** Goes with `classes.c`. */
public class Classes {
    abstract static class Sample<T> implements Comparable<Sample<T>> {
        static final long CONSTANT = 1;
        private volatile List<T> items;

        abstract T first(long wide, int narrow);

        native void external();

        @Override
        public synchronized int compareTo(Sample<T> other) {
            int size = items.size();
            return size - other.items.size();
        }
    }

    static class Unlinked {}

    static Object kept;

    static native void show(Class<?> type);

    static native void find(Class<?> type, ClassLoader loader, Module module);

    static native void remember(Class<?> type);

    static native int askForRemembered();

    static native boolean isCompiled();

    static native boolean isToldAgain();

    static void hot(int size) {
        kept = new int[size];
    }

    static void rememberDoomedMethod() throws Exception {
        URL folder = Classes.class.getProtectionDomain().getCodeSource().getLocation();
        remember(new URLClassLoader(new URL[] {folder}, null).loadClass("Classes$Unlinked"));
        System.out.println("while loaded: " + askForRemembered());
    }

    public static void main(String[] arguments) throws Exception {
        for (Class<?> type : List.of(Class.forName("Classes$Sample"), Unlinked.class, Sample[][].class, int.class)) {
            show(type);
        }
        find(Sample.class, Classes.class.getClassLoader(), Classes.class.getModule());
        System.out.println("is open: " + Object.class.getModule().isOpen("java.lang", Classes.class.getModule()));
        rememberDoomedMethod();
        while (askForRemembered() == 0) System.gc();
        System.out.println("once unloaded: " + askForRemembered());
        for (int i = 0; !isCompiled(); i++) hot(i & 7);
        System.out.println("is told again: " + isToldAgain());
    }
}
