views.teach ??= { enter() {}, refresh() {} };
readAddress();
editor.start();
