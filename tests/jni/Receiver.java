/** A hot synchronized native deletes its reference to the object that it has locked. */
public class Receiver {
  public static void main(String[] args) throws Exception {
    System.loadLibrary("exercise");
    Main own = new Main();
    Hot.repeat("still locked", () -> {
      own.deleteSelf();
      return Thread.holdsLock(own);
    });
  }
}
