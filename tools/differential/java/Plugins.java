import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.List;

/** Loads copies of a program's class, as hidden classes and in loaders of their own, and lets them be unloaded. */
public final class Plugins {
  public interface Plugin {
    Object another();
  }

  /** Enough classes that no compiler expects a certain one. */
  private static final int KEPT_COPIES = 3;

  private final MethodHandles.Lookup program;
  private final List<Plugin> kept = new ArrayList<>();
  private int count;
  private int copiesLeft;
  private int collectionsLeft;
  private boolean hasDroppedCopy;

  Plugins(MethodHandles.Lookup program) {
    this.program = program;
  }

  /** Loading and collecting are slow, so a program does them only a few times. */
  void allowUnloading() {
    copiesLeft = 8;
    collectionsLeft = 2;
  }

  /** An instance of a copy of the class. At times nothing else refers to that copy. */
  public Object instanceOfCopy(String name) throws ReflectiveOperationException {
    count++;
    if (copiesLeft > 0) {
      copiesLeft--;
      hasDroppedCopy = true;
      return load(name);
    }
    if (kept.size() < KEPT_COPIES) {
      kept.add(load(name));
    }
    return kept.get(count % kept.size()).another();
  }

  public void collect() {
    if (hasDroppedCopy && collectionsLeft > 0) {
      collectionsLeft--;
      System.gc();
    }
    hasDroppedCopy = false;
  }

  private Plugin load(String simpleName) throws ReflectiveOperationException {
    String name = program.lookupClass().getName() + "$" + simpleName;
    Class<?> copy =
        count % 2 == 0
            ? program.defineHiddenClass(ProgramLoader.read(name), true).lookupClass()
            : new ProgramLoader(program.lookupClass().getClassLoader(), name).loadClass(name);
    return (Plugin) copy.getConstructor().newInstance();
  }
}
