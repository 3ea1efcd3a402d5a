exclude: [db]
